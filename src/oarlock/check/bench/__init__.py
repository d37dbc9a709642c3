"""`oarlock bench`: time case lines on several frameworks, or on two builds of one."""
