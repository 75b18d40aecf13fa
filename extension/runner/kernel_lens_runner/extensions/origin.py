"""Where a string of CUDA comes from, so that the engine can give its lines their places in Python files."""

from __future__ import annotations

import traceback

from ..loading.importing import Importer
from ..problems import own_places
from ..wire import Json


def origin_of_call(importer: Importer) -> Json | None:
    """The user's line that is running, and the modules that may hold the string. None outside their code."""
    subject = importer.subject[1] if importer.subject else ""
    places = own_places(traceback.extract_stack(), subject)
    if not places:
        return None
    running = {place["file"] for place in places}
    modules = {
        path: text
        for path, text in importer.loaded.values()
        if path in running or "__global__" in text or "__device__" in text
    }
    return {"site": places[0], "modules": modules}
