"""Items, traces, requests, geometry and statistics. Pure: nothing here reads or writes."""
