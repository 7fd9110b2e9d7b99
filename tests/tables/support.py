import json

import numpy as np

from qstat.tables import Schema
from qstat.tables.column import picked


def fill_with_highest(table, schema=None, where=None):
    schema = schema or Schema.infer(table)
    matrix, cells, _ = schema.read(table, where)
    filled = np.where(np.isnan(matrix), [column.high for column in schema.modelled], matrix)
    return schema.restore(table, picked(filled, cells), cells)


def through_json(schema):
    return Schema.from_state(json.loads(json.dumps(schema.state(), allow_nan=False)))
