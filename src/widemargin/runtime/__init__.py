"""Threads, compilation, progress and file writing: nothing here knows about SVMs."""
