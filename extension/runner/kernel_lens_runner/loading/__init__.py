"""Turns the editor's text into a loaded module and an evaluated annotation."""
