"""Parameter checks, geometry, optional imports and parallelism. Nothing here is specific to texture."""

# ruff: noqa: F401 (all names are for use within sktexture)
from ._checks import check_choice, check_choices, check_distinct_values, check_number, check_numbers
from ._extras import import_optional
from ._geometry import (
    Geometry,
    PerAxis,
    Region,
    broadcast_to_axes,
    get_region_shape,
    make_grid_nodes,
    map_axes,
)
from ._integers import iter_groups, round_up
from ._offsets import estimate_median, subtract_offset
from ._parallel import apply_to_row_chunks, count_jobs, map_parallel
from ._storable import STORABLE, register_storable
from ._threads import limit_threads
