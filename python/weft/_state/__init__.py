"""From a dict of Python's objects to the State that C++ saves, loads or reshards."""
