"""Replays an application's histories against its code."""
