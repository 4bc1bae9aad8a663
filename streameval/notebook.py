"""The hook through which notebooks find an object's HTML table."""


class ShownAsTable:
    """Shows as a table in Jupyter and other front ends of IPython."""

    def _repr_html_(self) -> str:
        # The one import against the layers: tables are drawn from the classes that inherit this.
        from streameval.report.tables import html_table

        return html_table(self)  # type: ignore[arg-type]
