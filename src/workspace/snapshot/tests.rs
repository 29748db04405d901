use super::state::set_mode;
use super::*;
use fastrand::Rng;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, symlink};
use tempfile::TempDir;

struct Scratch {
    top: PathBuf,
    root: PathBuf,
    _folder: TempDir,
}

/// Each path's type and mode, and its bytes or target.
type Picture = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn picture(folder: &Path) -> Picture {
    let mut all = Picture::new();
    for path in crate::store::children(folder).filter(|path| !path.ends_with(".git")) {
        let found = path.symlink_metadata().unwrap();
        let content = match fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_vec(),
            Err(_) if found.is_dir() => {
                all.extend(picture(&path));
                Vec::new()
            }
            Err(_) => fs::read(&path).unwrap(),
        };
        all.insert(path, (found.mode(), content));
    }
    all
}

impl Scratch {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir(top.join("root")).unwrap();
        Self { root: top.join("root"), top, _folder: folder }
    }

    fn store(&self) -> Store {
        let scope = Scope { roots: vec![self.root.clone()], home: self.top.join("home"), private: Vec::new() };
        Store::open(&self.top.join("store"), scope).unwrap()
    }

    fn start(&self) -> Recording {
        Recording::start(self.store(), &|| false)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
        path
    }

    fn commit(&self) {
        let repository = git2::Repository::init(&self.root).unwrap();
        let mut index = repository.index().unwrap();
        index.add_all(["*"], git2::IndexAddOption::DEFAULT, None).and_then(|()| index.write()).unwrap();
    }

    /// A turn of one command. The result names its checkpoint.
    fn turn(&self, command: impl FnOnce()) -> String {
        let mut recording = self.start();
        recording.begin(&Call::command("", true));
        command();
        let name = recording.name().to_owned();
        assert!(recording.finish(300));
        name
    }

    fn plan(&self, name: &str) -> Plan {
        let store = self.store();
        store.plan(&store.history(&[name.into()]).unwrap()).unwrap()
    }

    fn reverse(&self, name: &str) -> Option<String> {
        let restored = self.store().restore(&self.plan(name)).unwrap();
        assert!(restored.failed.is_empty() && restored.overtaken.is_empty(), "{restored:?}");
        restored.checkpoint
    }
}

/// Few names, so that operations collide. No folder on the way is a link.
fn random_path(rng: &mut Rng, root: &Path) -> PathBuf {
    let names: [&[u8]; 5] =
        [b"a", b"b", b"a.b", b"sp ace\n", if cfg!(target_os = "linux") { b"\xff\xfe" } else { b"c" }];
    let mut path = root.to_owned();
    for _ in 0..rng.usize(1..=3) {
        path.push(OsStr::from_bytes(names[rng.usize(..names.len())]));
        if path.is_symlink() || path.is_file() {
            break;
        }
    }
    path
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// It may well fail, as a command may. With `alone`, it affects no other path.
fn random_operation(rng: &mut Rng, root: &Path, path: &Path, alone: bool) {
    let (other, kind) = (random_path(rng, root), rng.usize(..if alone { 7 } else { 10 }));
    // The same length each time, so that only times and content tell versions apart.
    let content = [rng.u8(..), b'\r', b'\n', 0];
    let _ = fs::create_dir_all(path.parent().unwrap());
    if matches!(kind, 0 | 3 | 4 | 5) || path.is_symlink() {
        remove(path);
    }
    let _ = match kind {
        0..=2 => fs::write(path, content),
        3 => Ok(()),
        4 => fs::create_dir(path),
        5 => symlink(other, path),
        6 if path.is_dir() => set_mode(path, [0o700, 0o555, 0o2775, 0o1777][rng.usize(..4)]),
        6 => set_mode(path, [0o600, 0o444, 0o755, 0o4711][rng.usize(..4)]),
        7 | 8 => fs::rename(other, path),
        _ if other.is_symlink() => Ok(()),
        _ => fs::remove_file(path).or(Ok(())).and_then(|()| fs::hard_link(other, path)),
    };
}

#[test]
fn random_turns_are_undone_and_redone_to_the_byte() {
    for seed in 0..60 {
        let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(seed));
        let root = &scratch.root;
        let scramble = |rng: &mut Rng, count| {
            for _ in 0..count {
                let path = random_path(rng, root);
                random_operation(rng, root, &path, false);
            }
        };
        scratch.write("first", "committed");
        if seed % 2 == 0 {
            scratch.write("a/b", "committed too");
            scratch.commit();
        }
        scramble(rng, 20);
        let (mut pictures, mut names) = (vec![picture(root)], Vec::new());
        for turn in 0..3 {
            let mut recording = scratch.start();
            recording.begin(&Call::command("", true));
            scratch.write("first", [turn]);
            recording.end();
            for _ in 0..4 {
                let path = random_path(rng, root);
                let by_tool = rng.bool();
                recording.begin(&if by_tool { Call::Paths(vec![path.clone()]) } else { Call::command("", true) });
                if by_tool {
                    random_operation(rng, root, &path, true)
                } else {
                    scramble(rng, 4)
                }
                recording.end();
            }
            names.push(recording.name().to_owned());
            assert!(recording.finish(300));
            pictures.push(picture(root));
        }
        remove(&root.join(".git"));
        for round in 0..2 {
            let mut undone = Vec::new();
            for (name, before) in names.iter().zip(&pictures).rev() {
                undone.push(scratch.reverse(name).unwrap());
                assert_eq!(picture(root), *before, "undo, seed {seed}, round {round}");
            }
            for (name, after) in undone.iter().rev().zip(&pictures[1..]) {
                scratch.reverse(name);
                assert_eq!(picture(root), *after, "redo, seed {seed}, round {round}");
            }
        }
        pictures[3].keys().filter(|path| !path.is_symlink()).for_each(|path| set_mode(path, 0o700).unwrap());
    }
}

#[test]
fn hard_links_are_kept_and_a_new_one_is_not_written_through() {
    let scratch = Scratch::new();
    let [one, plain, precious] = ["one", "plain", "precious"].map(|name| scratch.write(name, name));
    let (two, outside) = (scratch.root.join("two"), scratch.top.join("outside"));
    [&two, &outside].iter().for_each(|name| fs::hard_link(&one, name).unwrap());
    let before = picture(&scratch.root);
    let mut recording = scratch.start();
    recording.begin(&Call::Paths(vec![one.clone()]));
    fs::write(&one, "edited").unwrap();
    recording.end();
    recording.begin(&Call::command("", true));
    fs::remove_file(&plain).and_then(|()| fs::hard_link(&precious, &plain)).unwrap();
    let name = recording.name().to_owned();
    recording.finish(300);
    scratch.reverse(&name);
    assert_eq!(picture(&scratch.root), before);
    assert_eq!(fs::read(outside).unwrap(), b"one");

    scratch.reverse(&scratch.turn(|| [&one, &two].into_iter().for_each(|path| remove(path))));
    assert_eq!(one.metadata().unwrap().ino(), two.metadata().unwrap().ino());
}

#[test]
fn modes_that_shut_the_owner_out_are_undone() {
    let scratch = Scratch::new();
    let [file, inner] = ["file", "folder/inner"].map(|name| scratch.write(name, name));
    let before = picture(&scratch.root);
    let name = scratch.turn(|| [&file, inner.parent().unwrap()].iter().for_each(|path| set_mode(path, 0).unwrap()));
    scratch.reverse(&name);
    assert_eq!(picture(&scratch.root), before);
}

#[test]
fn the_first_snapshot_borrows_and_survives_the_lender() {
    let scratch = Scratch::new();
    let file = scratch.write("a", "committed");
    scratch.commit();
    // Long enough for the stamps to be trusted.
    std::thread::sleep(2 * scan::CLOCK_TICK);
    assert!(!scratch.start().finish(300));
    assert!(!scratch.top.join("store/objects").exists());
    remove(&scratch.root.join(".git"));
    scratch.reverse(&scratch.turn(|| remove(&file)));
    assert_eq!(fs::read(file).unwrap(), b"committed");
}

#[test]
fn a_file_saved_while_the_question_waits_is_kept() {
    let scratch = Scratch::new();
    let plan = scratch.plan(&scratch.turn(|| drop([scratch.write("new/a", "1"), scratch.write("b", "1")])));
    let saved = scratch.write("new/a", "mine");
    let restored = scratch.store().restore(&plan).unwrap();
    assert_eq!((restored.overtaken, restored.count, restored.failed.len()), (vec![saved.clone()], 1, 0));
    assert_eq!(fs::read(saved).unwrap(), b"mine");
}

#[test]
fn what_is_not_covered_is_named() {
    let scratch = Scratch::new();
    scratch.write("dist/tracked", "");
    scratch.commit();
    for name in ["dist/built", "app/dist/deep/x", "nested/.git/HEAD", "src/a", ".env"] {
        scratch.write(name, "");
    }
    scratch.write(".gitignore", "dist/\n.env\n*.log\n");
    for (name, size) in [("data/big", 11 << 20), ("big.log", 2 << 20), ("data/fine", 2 << 20)] {
        fs::File::create(scratch.write(name, "")).unwrap().set_len(size).unwrap();
    }
    fs::write(scratch.top.join("outside"), "").unwrap();
    let recording = scratch.start();
    let gaps = |path: &Path| [false, true].map(|by_tool| recording.uncovered(path, by_tool).map(|(_, gap)| gap));
    let (ignored, large) = (Some(Gap::IgnoredFolder), Some(Gap::Large));
    for (name, expected) in [
        ("src", [None; 2]),
        (".env", [None; 2]),
        ("data/fine", [None; 2]),
        ("dist/missing", [None; 2]),
        ("dist/tracked", [None; 2]),
        ("dist/built", [ignored, None]),
        ("dist", [ignored; 2]),
        ("app", [ignored; 2]),
        ("app/dist/deep", [ignored; 2]),
        ("data", [large; 2]),
        ("big.log", [large, None]),
        ("nested", [Some(Gap::Git); 2]),
        ("nested/.git/HEAD", [Some(Gap::Git); 2]),
    ] {
        assert_eq!(gaps(&scratch.root.join(name)), expected, "{name}");
    }
    assert_eq!(gaps(&scratch.top.join("outside")), [Some(Gap::Outside), None]);
}

#[test]
fn nothing_is_swept_from_under_another_instance() {
    let scratch = Scratch::new();
    let file = scratch.write("a", "only the other instance needs this");
    let mut other = scratch.start();
    other.begin(&Call::Paths(vec![file.clone()]));
    remove(&file);
    for content in ["1", "2", "3"] {
        let mut recording = scratch.start();
        recording.begin(&Call::command("", true));
        scratch.write("b", content);
        recording.finish(1);
    }
    let name = other.name().to_owned();
    other.finish(300);
    scratch.reverse(&name);
    assert!(file.exists());
}

#[test]
fn a_file_moved_out_of_an_ignored_folder_is_not_deleted() {
    let scratch = Scratch::new();
    let [only, covered] = ["data/only", "covered"].map(|name| scratch.write(name, name));
    scratch.write(".gitignore", "data/");
    std::thread::sleep(2 * scan::CLOCK_TICK);
    let [moved, renamed] = ["moved", "renamed"].map(|name| scratch.root.join(name));
    let name = scratch.turn(|| {
        fs::rename(only, &moved).and_then(|()| fs::rename(&covered, &renamed)).unwrap();
        fs::write(&renamed, "edited too").unwrap();
    });
    assert_eq!(scratch.plan(&name).kept[&moved], Kept::Uncovered(Gap::MovedIn));
    scratch.reverse(&name);
    assert!(moved.exists() && covered.exists() && !renamed.exists());
}
