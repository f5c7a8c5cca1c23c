pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET GLOBAL openssl>=3)
pkg_check_modules(CYAML REQUIRED IMPORTED_TARGET GLOBAL libcyaml)

# Apart, because procs do not link OpenSSL.
add_library(mw_files STATIC file.c)
mw_layer(mw_files)
target_link_libraries(mw_files PUBLIC mw_api)

add_library(mw_auth STATIC
  address.c certificate.c client_config.c credentials.c diagnose.c digest.c identity.c pem.c
  permission.c tls_version.c)
target_link_libraries(mw_auth PUBLIC mw_files PkgConfig::OPENSSL PRIVATE PkgConfig::CYAML)
