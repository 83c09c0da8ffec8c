# Collecting doctests imports every file, and these need other interpreters or systems.
collect_ignore = ["peers", "launcher.py"]
