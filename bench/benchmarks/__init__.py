"""One file for each benchmark, found by its name.

A file has a docstring, whose first line `--help` shows, and `measure(trial: Trial) -> Iterator[Figure]`. That is
called once for each product, and figures with the same label make a row. `PRODUCTS = ["trona"]` leaves Salt out.
`COUNTS = {"--flag": (default, help)}` adds whole-number options, which arrive in `trial.options`. `PATHS` does the
same for paths.
"""
