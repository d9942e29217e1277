"""The workflows that the checks run."""
