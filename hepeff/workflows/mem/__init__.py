"""The commands of the matrix-element method: files in, files out."""
