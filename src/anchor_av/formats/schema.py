"""The JSON Schema of a native item. `python -m anchor_av.formats.schema` prints it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from anchor_av.core.items import Item
from anchor_av.formats.native import PROTOCOL_KEY


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def item_schema() -> dict[str, Any]:
    """Return the schema of one line in its proper form. The reader accepts looser spellings."""
    schema = Item.model_json_schema(schema_generator=_WithoutFieldTitles)
    # An item in memory always has an id, but a file may leave it to be derived.
    schema["required"].remove("id")
    schema["properties"][PROTOCOL_KEY] = {
        "description": "The protocol to run by default, if every line names the same.",
        "type": "string",
    }
    for corner in schema["$defs"]["Box"]["properties"]["xyxy"]["prefixItems"]:
        corner.update(minimum=0, maximum=1)
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}


if __name__ == "__main__":
    print(json.dumps(item_schema(), indent=2))
