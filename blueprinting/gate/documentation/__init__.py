"""The documentation page of a pass: its template, its example and what it cites."""
