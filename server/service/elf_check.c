#include "server/service/elf_check.h"

#include <elf.h>
#include <string.h>

static bool within(mw_bytes file, uint64_t offset, uint64_t size) {
    return offset <= file.size && size <= file.size - offset;
}

mw_status mw_elf_check(mw_bytes file, mw_error *err) {
    static const char advice[] = "build one for Linux with `cc -shared -fPIC`";
    Elf64_Ehdr header;
    if (file.size < sizeof header || memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return MW_FAIL(err, MW_BAD_MODULE, "the module is not an ELF shared object: %s", advice);
    memcpy(&header, file.data, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        header.e_type != ET_DYN || header.e_phentsize != sizeof(Elf64_Phdr))
        return MW_FAIL(err, MW_BAD_MODULE, "the module is ELF, but no 64-bit shared object: %s",
                       advice);
    bool whole = within(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    for (size_t i = 0; whole && i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, file.data + header.e_phoff + i * sizeof segment, sizeof segment);
        whole = within(file, segment.p_offset, segment.p_filesz);
    }
    if (!whole)
        return MW_FAIL(err, MW_BAD_MODULE, "the module is cut short, at %zu bytes", file.size);
    return MW_OK;
}
