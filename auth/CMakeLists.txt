pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET GLOBAL openssl>=3)
pkg_check_modules(CYAML REQUIRED IMPORTED_TARGET GLOBAL libcyaml)

add_library(mw_auth STATIC
  address.c certificate.c client_config.c credentials.c diagnose.c digest.c file.c identity.c pem.c
  permission.c tls_version.c)
mw_layer(mw_auth)
target_link_libraries(mw_auth PUBLIC mw_api PkgConfig::OPENSSL PRIVATE PkgConfig::CYAML)
