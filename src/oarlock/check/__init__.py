"""`oarlock check` and `oarlock bench`: find wrong answers and slow calls in a framework."""
