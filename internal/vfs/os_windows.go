package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

type osFile struct{ *os.File }

// NTFS allocates the clusters of a file that is not sparse when its end is set.
func (f *osFile) grow(_, to int64) error { return f.Truncate(to) }

// makePrivate admits only this user, the system and the administrators.
func makePrivate(dir string) error {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	descriptor, err := windows.SecurityDescriptorFromString(
		"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return err
	}
	acl, _, err := descriptor.DACL()
	if err != nil {
		return err
	}
	return os.NewSyscallError("SetNamedSecurityInfo", windows.SetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, acl, nil))
}

func lock(f *os.File) error {
	err := windows.LockFileEx(windows.Handle(f.Fd()),
		windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return os.NewSyscallError("LockFileEx", err)
}

func (osFS) Rename(from, to string) error {
	source, errFrom := windows.UTF16PtrFromString(from)
	target, errTo := windows.UTF16PtrFromString(to)
	err := errors.Join(errFrom, errTo)
	if err == nil {
		err = windows.MoveFileEx(source, target, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// SyncDir has nothing to do, because Rename writes through.
func (osFS) SyncDir(string) error { return nil }

func adviseHugePages([]byte) {}
