//! A library that is preloaded into a client, to move its wall clock and leave its monotonic one alone.
//!
//! The file that `AUTHSTAGE_CLOCK` names holds the offset in seconds, and then a byte for each process
//! id, which that process sets when it reads the wall clock. It links to no C library, so that it
//! loads beside any. build.rs compiles it.

#![no_std]

use core::ffi::{c_char, c_int, c_long, c_void};
use core::mem::transmute;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI64, AtomicPtr, AtomicU8};

/// Linux has no larger process id.
const MAX_PID: usize = 1 << 22;
/// CLOCK_REALTIME, CLOCK_REALTIME_COARSE, CLOCK_REALTIME_ALARM and CLOCK_TAI.
const WALL_CLOCKS: [c_int; 4] = [0, 5, 8, 11];
const SYS_CLOCK_GETTIME: c_long = if cfg!(target_arch = "x86_64") {
    228
} else {
    113
};
/// A deadline past this is a date, since no machine has been up for thirty years.
const EARLIEST_DATE: i64 = 1_000_000_000;
const RTLD_NEXT: *mut c_void = -1_isize as _;
const O_RDWR_CLOEXEC: c_int = 0o2000002;
const PROT_READ_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;

#[repr(C)]
struct Shared {
    offset: AtomicI64,
    has_read: [AtomicU8; MAX_PID],
}

/// A `timespec` or a `timeval`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Time(i64, i64);

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *const c_char;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn close(file: c_int) -> c_int;
    fn mmap(
        at: *mut c_void,
        size: usize,
        rights: c_int,
        flags: c_int,
        file: c_int,
        from: i64,
    ) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn syscall(number: c_long, ...) -> c_long;
    safe fn getpid() -> c_int;
    safe fn abort() -> !;
}

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(null_mut());
static NEXT_GETTIME: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: unsafe extern "C" fn() = load;

/// `dlsym` may allocate, and an allocator may ask the time, so this is never done on demand.
unsafe extern "C" fn load() {
    unsafe {
        NEXT_GETTIME.store(dlsym(RTLD_NEXT, c"clock_gettime".as_ptr()), Relaxed);
        let path = getenv(c"AUTHSTAGE_CLOCK".as_ptr());
        let file = if path.is_null() {
            -1
        } else {
            open(path, O_RDWR_CLOEXEC)
        };
        if file >= 0 {
            let shared = mmap(
                null_mut(),
                size_of::<Shared>(),
                PROT_READ_WRITE,
                MAP_SHARED,
                file,
                0,
            );
            if shared as isize != -1 {
                let shared = shared.cast::<Shared>();
                // The mark may be that of the program which this process ran before.
                (*shared).has_read[getpid() as usize % MAX_PID].store(0, Relaxed);
                SHARED.store(shared, Relaxed);
            }
            close(file);
        }
    }
}

fn offset() -> i64 {
    let Some(shared) = (unsafe { SHARED.load(Relaxed).as_ref() }) else {
        return 0;
    };
    shared.has_read[getpid() as usize % MAX_PID].store(1, Relaxed);
    shared.offset.load(Relaxed)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: c_int, now: *mut Time) -> c_int {
    type Next = Option<unsafe extern "C" fn(c_int, *mut Time) -> c_int>;
    unsafe {
        let failed = match transmute::<*mut c_void, Next>(NEXT_GETTIME.load(Relaxed)) {
            Some(next) => next(clock, now),
            None => syscall(SYS_CLOCK_GETTIME, c_long::from(clock), now) as c_int,
        };
        if failed == 0 && WALL_CLOCKS.contains(&clock) {
            (*now).0 += offset();
        }
        failed
    }
}

fn date() -> Time {
    let mut now = Time(0, 0);
    unsafe { clock_gettime(0, &mut now) };
    now
}

#[unsafe(no_mangle)]
extern "C" fn gettimeofday(into: Option<&mut Time>, _zone: *mut c_void) -> c_int {
    let Time(seconds, nanoseconds) = date();
    if let Some(into) = into {
        *into = Time(seconds, nanoseconds / 1000);
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn time(into: Option<&mut i64>) -> i64 {
    let Time(seconds, _) = date();
    if let Some(into) = into {
        *into = seconds;
    }
    seconds
}

/// Defines functions that wait until a deadline. The kernel's clock has not moved, so a date is moved back.
macro_rules! waits {
    ($($name:ident($($argument:ident: $kind:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $kind,)* until: Option<&Time>) -> c_int {
            type Next = unsafe extern "C" fn($($kind,)* Option<&Time>) -> c_int;
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
            let real = until.map(|&Time(seconds, rest)| match seconds > EARLIEST_DATE {
                true => Time(seconds.saturating_sub(offset()), rest),
                false => Time(seconds, rest),
            });
            unsafe {
                if NEXT.load(Relaxed).is_null() {
                    NEXT.store(newest(concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
                }
                transmute::<*mut c_void, Next>(NEXT.load(Relaxed))($($argument,)* real.as_ref())
            }
        }
    )*};
}

waits! {
    pthread_cond_timedwait(condition: *mut c_void, mutex: *mut c_void);
    pthread_cond_clockwait(condition: *mut c_void, mutex: *mut c_void, clock: c_int);
    pthread_mutex_timedlock(mutex: *mut c_void);
    sem_timedwait(semaphore: *mut c_void);
}

/// Before 2.36, glibc's `dlsym` gives a condition variable's functions of 2002, which have another layout.
unsafe fn newest(name: *const c_char) -> *mut c_void {
    type Versioned =
        Option<unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char) -> *mut c_void>;
    unsafe {
        let dlvsym = transmute::<*mut c_void, Versioned>(dlsym(RTLD_NEXT, c"dlvsym".as_ptr()));
        let versioned = dlvsym.map(|find| find(RTLD_NEXT, name, c"GLIBC_2.3.2".as_ptr()));
        versioned
            .filter(|found| !found.is_null())
            .unwrap_or_else(|| dlsym(RTLD_NEXT, name))
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}
