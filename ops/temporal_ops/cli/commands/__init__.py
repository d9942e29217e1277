"""One module for each group of commands. Each has an `app`, which main.py mounts."""
