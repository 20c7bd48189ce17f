dependencies:
  idf: ">=5.5,<5.6"
  # Exact, because flash.c uses the copy of LittleFS inside it and not its POSIX layer.
  joltwallet/littlefs: "==1.22.3"
