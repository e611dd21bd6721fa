"""One file for each cause of lost time: its evidence, its share and its gain.

A new one needs its file here, as `cause.Cause` describes, and its words in report/wording/losses/.
"""
