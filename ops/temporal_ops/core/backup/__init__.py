"""What backups hold, and the decisions about them: which to restore, when to take one, which to delete."""
