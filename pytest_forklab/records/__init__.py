"""What a study keeps on disk, and how it is read back. Imports neither pytest nor the SDK."""
