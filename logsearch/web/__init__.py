"""The web page and the report: a thin layer over `Archive`, with no logic about logs of its own.

`questions/` turns what a view asks into JSON. `server.py` has `workers.py` answer for a browser, and `report.py` puts
the answers into one file. Both use the same page, which `page.py` makes from `assets/`.
"""
