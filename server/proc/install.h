/* Making a working directory match a Folder. The procs may have put anything in it, so no link is
 * followed and no file is written to: what is in the way is replaced. */
#ifndef MW_SERVER_PROC_INSTALL_H
#define MW_SERVER_PROC_INSTALL_H

#include "api/folder.h"

typedef struct mw_install_files {
    int root;
    int store;   /* has each file at its entry's offset */
    int journal; /* empty at first; has the paths that installations have made */
} mw_install_files;

/* Each file changes at one stroke, and one that is right already is left alone. After a failure the
 * next installation still removes all that it should. */
MW_CHECK mw_status mw_install(const mw_install_files *files, const Pb__Folder *folder,
                              mw_error *err);

#endif
