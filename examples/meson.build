examples = {}
