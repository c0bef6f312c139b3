//! The program that the kernel runs at each system call, to stop only those that matter.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::calls::{Does, WATCHED};
use super::event::Watch;

/// `AUDIT_ARCH_*`. The calls of any other, such as a 32-bit program's, have other numbers.
pub(super) const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else {
    None
};

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;

fn op(code: u32, k: u32, if_so: u8, if_not: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: if_so,
        jf: if_not,
        k,
    }
}

pub(super) fn program(watch: &Watch) -> Vec<sock_filter> {
    let load = |offset| op(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let give = |action| op(BPF_RET | BPF_K, action, 0, 0);
    let (allow, stop) = (
        give(libc::SECCOMP_RET_ALLOW),
        give(libc::SECCOMP_RET_USER_NOTIF),
    );
    let stop_if = |argument: usize, bits: u32| {
        let test = op(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1);
        vec![load(ARGUMENTS + 8 * argument as u32), test, stop, allow]
    };
    let stop_if_first_is = |values: &[i32]| {
        let cases = (values.iter())
            .flat_map(|value| [op(BPF_JMP | BPF_JEQ | BPF_K, *value as u32, 0, 1), stop]);
        Vec::from_iter([load(ARGUMENTS)].into_iter().chain(cases).chain([allow]))
    };
    let is_wanted = |(_, does): &&(_, Does)| match does {
        Does::UseKeyring => true,
        Does::MakeSocket => watch.offline,
        Does::Connect(_) | Does::SetDumpable => watch.offline || !watch.only_refuses,
        _ => !watch.only_refuses,
    };
    let watched = WATCHED.iter().filter(is_wanted).map(|(number, does)| {
        let body = match *does {
            Does::Open(_, flags) if !watch.follows_reads => stop_if(flags, libc::O_ACCMODE as u32),
            Does::Connect(address) => stop_if(address, u32::MAX),
            Does::Listen(flags) => stop_if(flags, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as u32),
            Does::MakeSocket => stop_if_first_is(&[libc::AF_INET, libc::AF_INET6]),
            Does::SetDumpable => stop_if_first_is(&[libc::PR_SET_DUMPABLE]),
            _ => vec![stop],
        };
        (*number, body)
    });
    // A ring would open files unseen. Containers refuse it too, so programs do without.
    let no_ring = (
        libc::SYS_io_uring_setup,
        vec![give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32)],
    );
    let is_native = op(
        BPF_JMP | BPF_JEQ | BPF_K,
        ARCHITECTURE.unwrap_or_default(),
        1,
        0,
    );
    let mut program = vec![load(ARCH), is_native, allow, load(NUMBER)];
    for (number, body) in watched.chain([no_ring]) {
        program.push(op(
            BPF_JMP | BPF_JEQ | BPF_K,
            number as u32,
            0,
            body.len() as u8,
        ));
        program.extend(body);
    }
    program.push(allow);
    program
}
