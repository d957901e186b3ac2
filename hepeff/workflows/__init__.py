"""What each command does, from files in to files out, as functions that Python can call too."""
