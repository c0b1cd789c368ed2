"""From a job's error output to the causes behind it.

phrase.py      one message's wording, as a pattern
prefilter.py   which phrases can be in a block of text
scan.py        finding phrases in a log of any size
messages.py    what is known about each message: rules' symptoms and the `messages` table
diagnosis.py   which causes an audit of the program confirms or rules out
"""
