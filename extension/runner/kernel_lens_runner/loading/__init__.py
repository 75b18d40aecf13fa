"""From the editor's text to a loaded module and an evaluated annotation."""
