"""Ways in which a key in a settings file comes to nothing, shared by `ignored-setting` and `ignored-file`."""
