"""The process that runs calls on one framework.

It is started by path, in an environment that may lack Oarlock, so its files import only each
other, NumPy and that framework, and keep to the syntax of Python 3.10.
"""
