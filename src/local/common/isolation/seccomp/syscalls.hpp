// Lists the system calls of a sandbox by name. A name that an architecture lacks is skipped. A call
// in neither list gets ENOSYS, so that programs fall back as they would on an older kernel. That
// includes `clone3`, whose flags a filter cannot see, and `io_uring_setup`.
#pragma once

#include <string_view>

namespace sandfork::isolation {

/// The calls that are always allowed. Those whose arguments are checked are in main.cpp.
inline constexpr std::string_view kAllowedSyscalls =
    // Descriptors, and data through them.
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek _llseek "
    "close close_range dup dup2 dup3 fcntl fcntl64 flock pipe pipe2 sendfile sendfile64 "
    "splice tee vmsplice copy_file_range fadvise64 fadvise64_64 readahead cachestat "
    "fsync fdatasync sync syncfs sync_file_range fallocate ftruncate ftruncate64 "
    "io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents io_pgetevents_time64 "
    // Paths.
    "open openat openat2 creat access faccessat faccessat2 chdir fchdir getcwd chroot umask "
    "stat stat64 lstat lstat64 fstat fstat64 fstatat64 newfstatat statx "
    "statfs statfs64 fstatfs fstatfs64 getdents getdents64 readlink readlinkat "
    "mkdir mkdirat rmdir mknod mknodat link linkat symlink symlinkat unlink unlinkat "
    "rename renameat renameat2 truncate truncate64 name_to_handle_at "
    "chmod fchmod fchmodat fchmodat2 chown chown32 fchown fchown32 lchown lchown32 fchownat "
    "utime utimes futimesat utimensat utimensat_time64 "
    "getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr "
    "listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr "
    // Waiting for events.
    "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 "
    "epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 "
    "inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    "futex futex_time64 futex_waitv futex_wait futex_wake futex_requeue "
    // Memory.
    "brk mmap mmap2 munmap mremap mprotect madvise mincore msync remap_file_pages mseal "
    "mlock mlock2 mlockall munlock munlockall membarrier memfd_create map_shadow_stack "
    "pkey_alloc pkey_free pkey_mprotect get_mempolicy "
    // Processes and threads.
    "fork vfork execve execveat exit exit_group wait4 waitid waitpid restart_syscall "
    "getpid getppid gettid getpgid getpgrp setpgid getsid setsid prctl arch_prctl "
    "set_tid_address set_robust_list get_robust_list set_thread_area get_thread_area rseq "
    "pidfd_open pidfd_send_signal ptrace process_vm_readv process_vm_writev "
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    "getrlimit ugetrlimit setrlimit prlimit64 getrusage times getpriority setpriority nice "
    "ioprio_get ioprio_set getcpu sched_yield sched_getaffinity sched_setaffinity "
    "sched_getattr sched_setattr sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_get_priority_max sched_get_priority_min "
    "sched_rr_get_interval sched_rr_get_interval_time64 "
    // Identity.
    "getuid getuid32 geteuid geteuid32 getresuid getresuid32 "
    "getgid getgid32 getegid getegid32 getresgid getresgid32 getgroups getgroups32 "
    "setuid setuid32 setreuid setreuid32 setresuid setresuid32 setfsuid setfsuid32 "
    "setgid setgid32 setregid setregid32 setresgid setresgid32 setfsgid setfsgid32 "
    "setgroups setgroups32 capget capset "
    // Signals.
    "kill tkill tgkill pause signal sigaction sigprocmask sigreturn sigaltstack signalfd signalfd4 "
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
    "rt_sigtimedwait rt_sigtimedwait_time64 rt_sigqueueinfo rt_tgsigqueueinfo "
    // Time.
    "time gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64 adjtimex "
    "nanosleep clock_nanosleep clock_nanosleep_time64 alarm getitimer setitimer "
    "timer_create timer_delete timer_getoverrun timer_gettime timer_gettime64 "
    "timer_settime timer_settime64 timerfd_create timerfd_gettime timerfd_gettime64 "
    "timerfd_settime timerfd_settime64 "
    // Sockets.
    "socketpair bind listen accept accept4 connect shutdown getsockname getpeername "
    "getsockopt setsockopt send sendto sendmsg sendmmsg recv recvfrom recvmsg "
    "recvmmsg recvmmsg_time64 "
    // System V and POSIX IPC.
    "shmget shmat shmdt shmctl semget semop semtimedop semtimedop_time64 semctl "
    "msgget msgsnd msgrcv msgctl mq_open mq_unlink mq_notify mq_getsetattr "
    "mq_timedsend mq_timedsend_time64 mq_timedreceive mq_timedreceive_time64 "
    // The machine.
    "uname sysinfo getrandom";

/// The calls that get EPERM, which is what programs expect of them in a container.
inline constexpr std::string_view kRefusedSyscalls =
    "mount umount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick "
    "mount_setattr setns sethostname setdomainname keyctl add_key request_key "
    "bpf perf_event_open userfaultfd open_by_handle_at fanotify_init kcmp pidfd_getfd "
    "init_module finit_module delete_module kexec_load kexec_file_load reboot "
    "swapon swapoff acct quotactl syslog settimeofday clock_settime clock_adjtime "
    "ioperm iopl vhangup mbind set_mempolicy migrate_pages move_pages";

}  // namespace sandfork::isolation
