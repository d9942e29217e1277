"""Writes the derived files of the named modules, or of all."""

import sys

from temporal_ops import assets
from temporal_ops.adapters.files import write_tree
from temporal_ops.generate import generated_files, module_names

write_tree(assets.bundle(), generated_files(sys.argv[1:] or module_names()))
