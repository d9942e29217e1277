"""Arguments, printing and exit codes. Commands import their flows when called, to keep --help fast."""
