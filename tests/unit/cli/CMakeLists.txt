mw_test(json SOURCES json_test.c LIBRARIES mw_cli_text)
mw_test(text SOURCES text_test.c LIBRARIES mw_cli_text)
