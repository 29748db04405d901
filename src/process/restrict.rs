//! What the helper gives up on Linux before its first command: capabilities, files and system calls.

use super::{Restrictions, syscalls};
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};
use std::collections::BTreeSet;
use std::error::Error;
use std::ffi::OsString;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{fs, io};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The kernel's Landlock ABI, or 0.
pub fn landlock_version() -> i32 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) }.max(0) as i32
}

/// Binds the calling thread, which must be the only one, and all that it starts.
pub fn apply(restrictions: &Restrictions) -> Result<()> {
    close_inherited_files()?;
    drop_capabilities()?;
    // Commands can then neither trace the helper nor write to its pipes.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    if restrictions.landlock.limits_files() {
        limit_files(restrictions)?;
    }
    syscalls::limit(restrictions)
}

/// A descriptor that was opened outside would be a way out.
fn close_inherited_files() -> io::Result<()> {
    let numbers = fs::read_dir("/proc/self/fd")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for number in numbers.filter(|number: &i32| *number > 2) {
        // SAFETY: this sets a flag and touches no memory.
        unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}

fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, none) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the arrays have the layout that capset reads, and prctl gets no pointers.
    let failed = unsafe {
        // Without the first, root would get them all back with the next program.
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) != 0
            || libc::syscall(libc::SYS_capset, header.as_mut_ptr(), none.as_ptr()) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn limit_files(restrictions: &Restrictions) -> Result<()> {
    let abi = ABI::from(restrictions.landlock.0.min(ABI::V9 as i32));
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::from_all(abi))?;
    if restrictions.landlock.scopes_processes() {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket | Scope::Signal)?;
    }
    let mut rules = Rules { ruleset: ruleset.create()?, abi };
    // A right on a folder holds for all below it, so listing the way to a secret means listing the secret too.
    rules.allow(Path::new("/"), AccessFs::ReadDir.into(), &[])?;
    for grant in &restrictions.grants {
        // Sockets that were made inside need no right, and no others are wanted.
        let never = AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar;
        let rights = if grant.writable { AccessFs::from_all(abi) & !never } else { AccessFs::from_read(abi) };
        rules.allow(Path::new(&grant.path), rights, &grant.except.iter().map(Path::new).collect::<Vec<_>>())?;
    }
    rules.ruleset.restrict_self()?;
    Ok(())
}

struct Rules {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl Rules {
    /// Landlock cannot deny anything below an allowed folder, so the neighbours of an exception are allowed one by one.
    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>, except: &[&Path]) -> Result<()> {
        if except.contains(&path) {
            return Ok(());
        }
        let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) else {
            return Ok(());
        };
        let below: Vec<_> = except.iter().copied().filter(|exception| exception.starts_with(path)).collect();
        let rights = match rustix::fs::fstat(&file).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
            Ok(FileType::Symlink) | Err(_) => return Ok(()),
            Ok(FileType::Directory) if below.is_empty() => rights,
            Ok(FileType::Directory) => {
                let listed = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
                // A folder such as /home may be passed through but not listed.
                let known = below.iter().filter_map(|exception| exception.strip_prefix(path).ok()?.iter().next());
                let names: BTreeSet<_> = listed.chain(known.map(OsString::from)).collect();
                return names.iter().try_for_each(|name| self.allow(&path.join(name), rights, &below));
            }
            Ok(_) => rights & AccessFs::from_file(self.abi),
        };
        if !rights.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(file, rights))?;
        }
        Ok(())
    }
}

/// Blanks this process's arguments, which may hold a key, for where commands can see the process list.
pub fn hide_arguments() -> io::Result<()> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    // The addresses of the arguments are fields 48 and 49, and the name in brackets is field 2.
    let mut fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(45).map(str::parse::<u64>);
    let (Some(Ok(start)), Some(Ok(end))) = (fields.next(), fields.next()) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let start = start + std::env::args_os().next().map_or(0, |program| program.len() as u64);
    let blanks = vec![0; end.saturating_sub(start) as usize];
    fs::OpenOptions::new().write(true).open("/proc/self/mem")?.write_all_at(&blanks, start)
}
