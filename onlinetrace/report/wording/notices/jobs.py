"""What `onlinetrace jobs` could not read."""

NO_REPORT = "The job has written no report."
WORDS = {
    "unreadable": "{count:several folder} could not be read: {folders}.",
    "unreadable/many": "{count:several folder} could not be read: {folders} and others.",
}
