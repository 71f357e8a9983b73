"""The programs that every Unix has: file and text tools, wrappers and shells."""
