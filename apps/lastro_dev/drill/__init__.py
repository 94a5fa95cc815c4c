"""`lastro drill`: disasters, rehearsed on servers that are thrown away afterwards."""
