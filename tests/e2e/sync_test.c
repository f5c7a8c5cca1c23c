/* Working directories, and new versions of code on live procs. Each test runs in an empty folder,
 * and ships its subfolder "code". */
#include "api/folder.h"
#include "tests/e2e/subject.h"
#include "tests/e2e/workers.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LISTING "find . -mindepth 1 -printf '%P:%y%m\\n' | LC_ALL=C sort | tr '\\n' ' '"

static void here(const char *command) {
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c): the test's own */
}

static int enter_folder(void **state) {
    char path[PATH_MAX];
    cluster_path(*state, "folder-XXXXXX", path);
    REQUIRE(mkdtemp(path) && chdir(path) == 0);
    here("mkdir code");
    return 0;
}

static mw_mesh *spawn_in_code(void **state, const char *shape) {
    return spawn_workers(((cluster *)*state)->client, shape, (mw_spawn_options){.workdir = "code"});
}

static void expect_sync(const mw_mesh *mesh, int files, int bytes, int shipped) {
    mw_value *counts;
    int counted[3];
    SUCCEEDS(mw_await_value(mw_sync(mesh, "code"), &counts, &err));
    SUCCEEDS(mw_value_read(counts, &err, "{uploaded_files: i, uploaded_bytes: i, shipped_bytes: i}",
                           &counted[0], &counted[1], &counted[2]));
    assert_int_equal(counted[0], files);
    assert_int_equal(counted[1], bytes);
    assert_int_equal(counted[2], shipped);
    mw_value_destroy(counts);
}

static void a_folder_arrives_as_it_is_but_for_what_is_ignored(void **state) {
    here("cd code; mkdir -p empty lib/.git lib/out out logs; touch marker lib/.git/HEAD lib/x.o "
         "out/a lib/out/b lib/logs; mkfifo pipe; echo 'echo ran' >run; chmod 700 run; "
         "ln -s ../run lib/up; echo hi >'lib/a b'; "
         "printf '# junk\\r\\n*.o\\r\\n/out\\nlogs/\\n.milkweedignore' >.milkweedignore");
    mw_mesh *workers = spawn_in_code(state, "host=2");
    mw_mesh *last = slice_of(workers, "host=1");
    assert_string_equal(run_shell(last, LISTING),
                        "empty:d755 lib/a b:f644 lib/logs:f644 lib/out/b:f644 lib/out:d755 "
                        "lib/up:l777 lib:d755 marker:f644 run:f755 ");
    assert_string_equal(run_shell(workers, "lib/up; cat lib/a*; echo ${NOTE##*,}"),
                        "ran\nhi\nmarker\nran\nhi\nmarker\n");
    mw_mesh_destroy(last);
    dismiss(workers);
}

static void only_changed_files_travel(void **state) {
    here("cd code; seq 3000 | split -l1 -a4; seq 400000 >big; cp big twin");
    mw_mesh *workers = spawn_in_code(state, "host=2");
    assert_string_equal(run_shell(workers, "cat x* | wc -l; seq 400000 | cmp - twin"),
                        "3000\n3000\n");
    expect_sync(workers, 0, 0, 0);
    here("cd code; echo changed >xaaaa; cp xaaaa copy; mv big moved; chmod +x twin");
    expect_sync(workers, 1, 8, 16);
    assert_string_equal(
        run_shell(workers, "test -x twin -a ! -e big && cmp moved twin && cat xaaaa"),
        "changed\nchanged\n");
    dismiss(workers);

    mw_client *bob = cluster_connect(*state, "bob");
    here("mkdir nothing; rm -r code; mkdir code; echo changed >code/guess");
    workers = spawn_workers(bob, "", (mw_spawn_options){.workdir = "nothing"});
    expect_sync(workers, 1, 8, 8);
    dismiss(workers);
    mw_client_destroy(bob);
}

static void a_sync_removes_what_it_made_and_spares_what_the_procs_made(void **state) {
    here("cd code; mkdir -p old/deep kept tofile; touch old/deep/a kept/a tofile/a todir; "
         "echo one >edited");
    mw_mesh *workers = spawn_in_code(state, "");
    run_shell(workers, "touch kept/output checkpoint; echo two >edited");
    here("cd code; rm -r old kept tofile todir; mkdir todir; touch tofile todir/a");
    mw_future *first = mw_sync(workers, "code");
    here("touch code/later");
    SUCCEEDS(mw_await(mw_sync(workers, "code"), &err));
    SUCCEEDS(mw_await(first, &err));
    assert_string_equal(run_shell(workers, LISTING "; cat edited"),
                        "checkpoint:f644 edited:f644 kept/output:f644 kept:d755 later:f644 "
                        "todir/a:f644 todir:d755 tofile:f644 one\n");
    dismiss(workers);
}

static void links_that_a_proc_plants_are_not_followed(void **state) {
    char folder[PATH_MAX];
    char plant[PATH_MAX + 256];
    here("mkdir outside code/dir code/gone; for f in file hard dir/inner gone/stale; do "
         "echo old >code/$f; echo safe >outside/${f#*/}; done; cp -r outside before");
    mw_mesh *workers = spawn_in_code(state, "");
    snprintf(plant, sizeof plant,
             "o=%s/outside; rm -r *; ln -s $o dir; ln -s $o gone; ln -s $o/file file; "
             "ln $o/hard hard || cp $o/hard hard; ln -s $o left; mkfifo new",
             getcwd(folder, sizeof folder));
    run_shell(workers, plant);
    here("cd code; rm -r gone; for f in file hard dir/inner new; do echo fresh >$f; done");
    SUCCEEDS(mw_await(mw_sync(workers, "code"), &err));
    assert_string_equal(run_shell(workers, "cat file hard dir/inner new"),
                        "fresh\nfresh\nfresh\nfresh\n");
    dismiss(workers);
    here("diff -r before outside");
}

static void the_folder_goes_with_the_mesh_even_if_its_launcher_was_killed(void **state) {
    for (int killed = 0; killed < 2; killed++) {
        char folder[PATH_MAX];
        mw_mesh *workers = spawn_in_code(state, "");
        snprintf(folder, sizeof folder, "%s",
                 run_shell(workers, "mkdir -p $(seq -s/ 200); chmod 0 1/2; printf %s $PWD"));
        assert_int_equal(access(folder, F_OK), 0);
        if (killed) {
            pid_t launcher = strtol(run_shell(workers, "cut -d' ' -f4 /proc/$PPID/stat"), NULL, 10);
            int watch = watch_process(launcher);
            assert_int_equal(kill(launcher, SIGKILL), 0);
            await_process_end(watch);
            assert_int_not_equal(mw_await(mw_sync(workers, "code"), NULL), MW_OK);
        }
        dismiss(workers);
        assert_int_not_equal(access(folder, F_OK), 0);
    }
}

static void what_cannot_be_shipped_is_named(void **state) {
    mw_mesh *workers = spawn_in_code(state, "");
    mw_mesh *homeless = spawn_probes(((cluster *)*state)->client, "");
    FAILS(MW_INVALID_ARGUMENT, "no working directory", mw_await(mw_sync(homeless, "code"), &err));
    FAILS(MW_IO_ERROR, "absent: cannot open", mw_await(mw_sync(workers, "absent"), &err));
    here("ln -s ../elsewhere code/out");
    FAILS(MW_INVALID_ARGUMENT, "\"out\" to \"../elsewhere\"",
          mw_await(mw_sync(workers, "code"), &err));
    here("rm code/out; truncate -s 300M code/weights");
    FAILS(MW_TOO_LARGE, "\"weights\" passes", mw_await(mw_sync(workers, "code"), &err));
    here("rm code/weights; touch code/\xff");
    FAILS(MW_INVALID_ARGUMENT, "not UTF-8", mw_await(mw_sync(workers, "code"), &err));
    dismiss(homeless);
    dismiss(workers);
}

static void the_service_checks_paths_and_contents_itself(void **state) {
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.path = "../up";
    entry.kind = PB__ENTRY_KIND__ENTRY_KIND_FILE;
    entry.size = 2;
    entry.digest = (ProtobufCBinaryData){MW_FILE_DIGEST_SIZE, (uint8_t[MW_FILE_DIGEST_SIZE]){0}};
    Pb__Folder folder = {PROTOBUF_C_MESSAGE_INIT(&pb__folder__descriptor), 1,
                         &(Pb__Entry *){&entry}};
    Pb__DeclareFolderRequest declare = PB__DECLARE_FOLDER_REQUEST__INIT;
    declare.folder = &folder;
    FAILS(MW_INVALID_ARGUMENT, "../up",
          rpc_run(*state, MESH("DeclareFolder"), &declare.base, &err));
    entry.path = "forged";
    rpc *call = rpc_open(*state, "alice", MESH("DeclareFolder"));
    rpc_send(call, &declare.base);
    const Pb__DeclareFolderResponse *declared =
        rpc_receive(call, &pb__declare_folder_response__descriptor);
    REQUIRE(declared && declared->n_missing == 1);
    Pb__FilePiece piece = PB__FILE_PIECE__INIT;
    piece.data = (ProtobufCBinaryData){2, (uint8_t *)"hi"};
    Pb__UploadFilesRequest upload = PB__UPLOAD_FILES_REQUEST__INIT;
    upload.folder = declared->folder;
    upload.pieces = &(Pb__FilePiece *){&piece};
    upload.n_pieces = 1;
    FAILS(MW_INVALID_ARGUMENT, "SHA-256", rpc_run(*state, MESH("UploadFiles"), &upload.base, &err));
    piece.offset = 1;
    FAILS(MW_INVALID_ARGUMENT, "0 of 2", rpc_run(*state, MESH("UploadFiles"), &upload.base, &err));
    piece.entry = 1;
    FAILS(MW_INVALID_ARGUMENT, "entry 1", rpc_run(*state, MESH("UploadFiles"), &upload.base, &err));
    Pb__ProcSpec procs = PB__PROC_SPEC__INIT;
    procs.workdir = declared->folder;
    Pb__SpawnRequest spawn = PB__SPAWN_REQUEST__INIT;
    spawn.name = "forged";
    spawn.where_case = PB__SPAWN_REQUEST__WHERE_PROCS;
    spawn.procs = &procs;
    FAILS(MW_NOT_FOUND, "lacks \"forged\"", rpc_run(*state, MESH("Spawn"), &spawn.base, &err));
    SUCCEEDS(rpc_close(call, NULL, &err));
}

/* Were the module sent in one burst, a call behind it would end only when the host had it all. */
static void a_new_version_of_a_module_ships_between_the_old_ones_calls(void **state) {
    mw_mesh *old = spawn_workers(((cluster *)*state)->client, "host=2", (mw_spawn_options){0});
    mw_call_options least = {.size = sizeof least, .reducer = MW_REDUCE_MIN};
    mw_spawn_options options = {.size = sizeof options, .module = "padded.so"};
    mw_mesh *new;
    here("cp '" WORKER(2) "' padded.so; truncate -s 96M padded.so");
    mw_future *spawn = mw_spawn_actors(old, "worker", &options);
    int calls = 0;
    while (!mw_future_done(spawn))
        assert_int_equal(await_int(mw_call_with(old, "version", &least, "")), 100 + ++calls);
    assert_in_range(calls, 10, INT32_MAX);
    SUCCEEDS(mw_await_mesh(spawn, &new, &err));
    assert_int_equal(await_int(mw_call_with(new, "version", &least, "")), 201);
    assert_int_equal(await_int(mw_call_with(old, "version", &least, "")), 101 + calls);
    mw_mesh_destroy(new);
    dismiss(old);
}

static void a_stop_in_the_middle_of_a_transfer_spoils_nothing(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    here("seq 5000000 >code/numbers");
    mw_future *spawn =
        start_workers(client, "host=2", (mw_spawn_options){.name = "brief", .workdir = "code"});
    SUCCEEDS(mw_await(mw_stop_named(client, "brief", 0), &err));
    FAILS(MW_STOPPED, "brief", mw_await(spawn, &err));
    mw_mesh *workers = spawn_in_code(state, "host=2");
    assert_string_equal(run_shell(workers, "seq 5000000 | cmp - numbers && echo same"),
                        "same\nsame\n");
    dismiss(workers);
}

static void old_versions_make_room_and_a_running_meshs_stays(void **state) {
    here("echo constant >code/constant; mkdir other; echo first >other/file");
    mw_mesh *steady = spawn_in_code(state, "");
    mw_mesh *busy = spawn_workers(((cluster *)*state)->client, "host=2",
                                  (mw_spawn_options){.workdir = "other"});
    for (int version = 0; version < 260; version++) {
        FILE *file = fopen("other/file", "we");
        REQUIRE(file && fprintf(file, "version %d\n", version) > 0 && fclose(file) == 0);
        SUCCEEDS(mw_await(mw_sync(busy, "other"), &err));
    }
    expect_sync(steady, 0, 0, 0);
    here("echo first >code/constant");
    expect_sync(busy, 1, 6, 12);
    assert_string_equal(run_shell(busy, "cat *"), "first\nfirst\n");
    dismiss(busy);
    dismiss(steady);
}

#define IN_FOLDER(test) cmocka_unit_test_setup(test, enter_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_folder_arrives_as_it_is_but_for_what_is_ignored),
        IN_FOLDER(only_changed_files_travel),
        IN_FOLDER(a_sync_removes_what_it_made_and_spares_what_the_procs_made),
        IN_FOLDER(links_that_a_proc_plants_are_not_followed),
        IN_FOLDER(the_folder_goes_with_the_mesh_even_if_its_launcher_was_killed),
        IN_FOLDER(what_cannot_be_shipped_is_named),
        IN_FOLDER(the_service_checks_paths_and_contents_itself),
        IN_FOLDER(a_new_version_of_a_module_ships_between_the_old_ones_calls),
        IN_FOLDER(a_stop_in_the_middle_of_a_transfer_spoils_nothing),
        IN_FOLDER(old_versions_make_room_and_a_running_meshs_stays),
    };
    umask(022);
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
