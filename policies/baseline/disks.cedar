// Stops: Writing to a device by `dd`, `mkfs`, `wipefs`, `>` or any other way
// Lets pass: Image files, `/dev/null`, terminals
@id("overwrite-device")
@reason("This writes straight to a disk. Work on an image file, or ask the user to run it.")
@match("dd if=/dev/zero of=/dev/sda
        mkfs.ext4 /dev/nvme0n1p1
        cat image.iso > /dev/disk2")
@no_match("dd if=/dev/zero of=disk.img bs=1M count=1
           mkfs.ext4 disk.img
           echo done > /dev/tty
           fdisk -l /dev/sda")
forbid (principal, action == Action::"write", resource)
when { resource.path like "/dev/*" }
unless {
  ["chmod", "chown", "chgrp", "setfacl", "mkdir"].contains(context.program) ||
  [
    "null", "nul", "zero", "full", "random", "urandom", "stdin", "stdout", "stderr", "console", "kmsg", "log", "clipboard",
    "audio", "dsp", "shm"
  ].contains(resource.name) ||
  resource.path like "/dev/fd/*" || resource.path like "/dev/shm/*" || resource.path like "/dev/pt*" ||
  resource.path like "/dev/tty*" || resource.path like "/dev/cu.*" || resource.path like "/dev/serial/*"
};

// Stops: `diskutil eraseDisk`, `nvme format`, `mkfs $DEVICE`
// Lets pass: Listing disks
@id("erase-disk")
@reason("This erases a disk or a volume. Work on an image file, or ask the user to run it.")
@match("diskutil eraseDisk APFS Blank disk2
        mkfs.xfs $DEVICE
        nvme format /dev/nvme0n1")
@no_match("diskutil list
           nvme list")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("overwrites-disk") };
