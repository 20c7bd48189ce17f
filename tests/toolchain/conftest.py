from support.made_up_idf import chip_cache, fake_idf, own_firmware  # noqa: F401
