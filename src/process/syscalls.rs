//! The seccomp filter: ways out that neither mounts nor Landlock close.

use super::Restrictions;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use std::collections::BTreeMap;
use std::error::Error;

/// io_uring opens sockets unseen by this filter, and the kernel's keyrings hold credentials.
const NEVER: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];

/// Without a namespace, these reach the memory and queues of the user's other programs.
const SHARED_IPC: &[i64] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// The x32 ABI passes for x86-64, with this bit in its numbers and an ioctl of its own.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = 514;
const SOCKET_TYPE_BITS: u64 = 0xf;

/// Holds if every (argument, comparison, value) does.
fn when(tests: impl IntoIterator<Item = (u8, SeccompCmpOp, i32)>) -> Result<SeccompRule, seccompiler::BackendError> {
    // The kernel ignores the upper half of these arguments, so the filter must too.
    let test = |(index, op, value)| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value as u64);
    SeccompRule::new(tests.into_iter().map(test).collect::<Result<_, _>>()?)
}

/// A call through another architecture's entry, such as the 32-bit one, ends the process.
pub fn limit(restrictions: &Restrictions) -> Result<(), Box<dyn Error>> {
    let Restrictions { network, namespaces, landlock, .. } = *restrictions;
    let mut families = vec![libc::AF_NETLINK];
    if network || namespaces {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    let mut pairs = vec![when([(0, Ne, libc::AF_UNIX)])?];
    if landlock.limits_sockets() {
        families.push(libc::AF_UNIX);
    } else {
        // One end of a datagram pair can still send to any path.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pairs.push(when([(1, MaskedEq(SOCKET_TYPE_BITS), kind)])?);
        }
    }
    let sockets = vec![
        when(families.into_iter().map(|family| (0, Ne, family)))?,
        when([(0, Eq, libc::AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)])?,
    ];
    let typing = vec![when([(1, Eq, libc::TIOCSTI as i32)])?, when([(1, Eq, libc::TIOCLINUX as i32)])?];
    let mut denied =
        BTreeMap::from([(libc::SYS_socket, sockets), (libc::SYS_socketpair, pairs), (libc::SYS_ioctl, typing)]);
    denied.extend(NEVER.iter().map(|call| (*call, Vec::new())));
    if !namespaces {
        denied.extend(SHARED_IPC.iter().map(|call| (*call, Vec::new())));
        denied.insert(libc::SYS_prlimit64, vec![when([(0, Ne, 0)])?]);
    }
    if cfg!(target_arch = "x86_64") {
        let twin = |call| X32 | if call == libc::SYS_ioctl { X32_IOCTL } else { call };
        denied.extend(denied.clone().into_iter().map(|(call, rules)| (twin(call), rules)));
    }
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(denied, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Landlock;
    use std::net::UdpSocket;
    use std::os::unix::net::{UnixDatagram, UnixStream};

    /// Whether a thread can make an internet socket, a Unix one, a datagram pair and a stream pair.
    fn sockets(network: bool, version: i32) -> [bool; 4] {
        let probe = move || {
            limit(&Restrictions { grants: Vec::new(), network, namespaces: false, landlock: Landlock(version) })
                .unwrap();
            let internet = UdpSocket::bind("127.0.0.1:0").is_ok();
            [internet, UnixDatagram::unbound().is_ok(), UnixDatagram::pair().is_ok(), UnixStream::pair().is_ok()]
        };
        std::thread::spawn(probe).join().unwrap()
    }

    #[test]
    fn io_uring_and_typing_into_a_terminal_are_refused() {
        let probe = || {
            limit(&Restrictions { grants: Vec::new(), network: true, namespaces: true, landlock: Landlock(9) })
                .unwrap();
            [(libc::SYS_io_uring_setup, 0), (libc::SYS_ioctl, libc::TIOCSTI as usize)].map(|(call, second)| {
                // SAFETY: the arguments are invalid, so even an unfiltered call fails, though in another way.
                unsafe { libc::syscall(call, -1isize, second, 0usize) };
                std::io::Error::last_os_error().raw_os_error()
            })
        };
        assert_eq!(std::thread::spawn(probe).join().unwrap(), [Some(libc::EPERM); 2]);
    }

    #[test]
    fn unix_sockets_are_refused_where_landlock_cannot_tell_whose_they_are() {
        assert_eq!(sockets(false, 4), [false, false, false, true]);
        assert_eq!(sockets(true, 8), [true, false, false, true]);
        assert_eq!(sockets(false, 9), [false, true, true, true]);
    }
}
