//! Memory, disk space, CPU state and shared libraries.

use std::path::Path;

use memmap2::MmapMut;

pub use crate::sys::is_library_loaded;

/// Returns the bytes that this process can still allocate, within its container's limit.
pub fn get_available_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    // A cgroup's own usage counts the page cache, which would be reclaimed.
    let in_cgroup = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory().min(in_cgroup.unwrap_or(u64::MAX))).filter(|&bytes| bytes > 0)
}

/// Returns the bytes that can still be written under `path`, which need not exist yet.
pub fn get_available_disk_space(path: &Path) -> Option<u64> {
    path.ancestors().find_map(|path| fs4::available_space(path).ok())
}

/// Returns the total size of the file system that has `path`, which need not exist yet.
pub fn get_disk_size(path: &Path) -> Option<u64> {
    path.ancestors().find_map(|path| fs4::total_space(path).ok())
}

/// Requests transparent huge pages, which only Linux has.
pub fn advise_huge_pages(_map: &MmapMut) {
    #[cfg(target_os = "linux")]
    let _ = _map.advise(memmap2::Advice::HugePage);
}

/// Returns whether this process may use the AMX tile registers, which Linux enables only on request.
pub fn request_amx_permission() -> bool {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    {
        const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
        const XFEATURE_XTILEDATA: libc::c_long = 18;
        // SAFETY: this request takes no pointers and changes only which registers the process may use.
        unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) == 0 }
    }
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    false
}
