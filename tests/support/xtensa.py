"""The mark for tests that need the Xtensa tools."""

import os

import pytest

from qapla.board.xtensa_toolchain import INSTALL_COMMAND, missing_tools

# In CI the tests run regardless, so that a missing tool fails them instead of hiding them.
needs_xtensa = pytest.mark.skipif(
    bool(missing_tools()) and not os.environ.get("CI"),
    reason=f"the xtensa board needs: {INSTALL_COMMAND}",
)
