"""The data sets, by topic. Each module here has a dictionary DATA_SETS, and is found by its file name."""

import importlib
import pkgutil

DATA_SETS = {
    name: data_set
    for module in pkgutil.iter_modules(__path__)
    for name, data_set in importlib.import_module(f"{__name__}.{module.name}").DATA_SETS.items()
}
ROWS = list(dict.fromkeys(row for data_set in DATA_SETS.values() for row in data_set.measurements))
