def checks(lab):
    return []
