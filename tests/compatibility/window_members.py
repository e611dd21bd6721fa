"""An analysis that reports what a Window holds, so that this is pinned with the report's fields."""

import onlinetrace


class WindowMembers(onlinetrace.Analysis):
    def leaf(self, window):
        # The type is in the key, since only keys and JSON types are compared. Text has no fixed width.
        columns = {
            f"{name} as {'text' if column.dtype.kind == 'U' else column.dtype}": True
            for name, column in window.events.items()
        }
        members = {name: getattr(window, name) for name in ("host", "ranks", "complete")}
        return members | {"events": columns, "site": window.events["site"][:1].tolist()}

    def merge(self, first, second):
        return first if first["site"] else second

    def root(self, merged, site):
        if merged["site"]:
            self.found = merged | {"site": site(merged["site"][0])}
        return getattr(self, "found", None)
