"""Decodes an OTLP request with the official schema, checks each index, and prints it as JSON."""

import json
import sys
from pathlib import Path

from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2

request = profiles_service_pb2.ExportProfilesServiceRequest.FromString(
    Path(sys.argv[1]).read_bytes()
)
tables = request.dictionary


def check(message):
    """A field named ...strindex, TABLE_index or TABLE_indices points into a table."""
    assert not len(UnknownFieldSet(message)), message
    for field, value in message.ListFields():
        values = value if field.is_repeated else [value]
        if field.message_type:
            for part in values:
                check(part)
        elif field.name.endswith(("index", "indices")):
            name = "string" if field.name.endswith("strindex") else field.name.split("_")[0]
            assert all(0 <= index < len(getattr(tables, f"{name}_table")) for index in values)


def check_tables():
    for field in tables.DESCRIPTOR.fields:
        entries = [
            entry if isinstance(entry, str) else entry.SerializeToString()
            for entry in getattr(tables, field.name)
        ]
        assert len(set(entries)) == len(entries), field.name
        assert not entries[0] or field.name == "link_table"
    assert (tables.link_table[0].trace_id, tables.link_table[0].span_id) == (bytes(16), bytes(8))
    for location in tables.location_table:
        mapping = tables.mapping_table[location.mapping_index]
        is_inside = mapping.memory_start <= location.address < mapping.memory_limit
        assert is_inside or not location.mapping_index


def describe(sample):
    locations = tables.stack_table[sample.stack_index].location_indices
    lines = [line for index in locations for line in tables.location_table[index].lines]
    functions = [tables.function_table[line.function_index] for line in lines]
    attributes = [tables.attribute_table[index] for index in sample.attribute_indices]
    return {
        "frames": [tables.string_table[function.name_strindex] for function in functions],
        "attributes": {
            tables.string_table[one.key_strindex]: one.value.string_value or one.value.int_value
            for one in attributes
        },
        "value": sum(sample.values),
    }


check(request)
check_tables()
(resource,) = request.resource_profiles
profiles = {
    tables.string_table[profile.sample_type.type_strindex]: list(map(describe, profile.samples))
    for profile in resource.scope_profiles[0].profiles
}
print(json.dumps({"service": resource.resource.attributes[0].value.string_value, **profiles}))
