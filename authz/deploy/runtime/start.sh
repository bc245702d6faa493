#!/bin/sh
# lastword-runtime status|clean|remove     manages this deployment; try --help
# lastword-runtime run PREFIX MODULE ARG...  starts a module, as launcher.py describes
# lastword-runtime ask OWNER MODULE ARG...   asks a module that keeps running, as resident.py describes
# The variables have long names because the authorizer reads the session's environment.
case $0 in */*) lastword_home=${0%/*} ;; *) lastword_home=. ;; esac
lastword_prefix= lastword_script=run.py
if [ "$1" = run ]; then
  lastword_prefix=$2
  shift 2
elif [ "$1" = ask ]; then
  lastword_script=lib/authz/deploy/runtime/resident.py
  shift
else
  set -- authz.deploy.manage "$@"
fi
export LASTWORD_SAVED_LD_LIBRARY_PATH="$LD_LIBRARY_PATH" LASTWORD_SAVED_DYLD_LIBRARY_PATH="$DYLD_LIBRARY_PATH"

lastword_python() {
  lastword_version=$1
  shift
  export LD_LIBRARY_PATH="$lastword_version/python/lib" DYLD_LIBRARY_PATH="$lastword_version/python/lib"
  exec "$lastword_version/python/bin/python" -I -S -B "$lastword_version/$lastword_script" "$@"
}

if [ $lastword_script != run.py ]; then
  read -r lastword_chosen <"$lastword_home/current"
  lastword_python "$lastword_home/versions/$lastword_chosen" "$@"
fi

# While a bundle is copied over itself no version is whole, so that is waited out.
for lastword_wait in 0 0.1 0.4 0.5 1 1 1; do
  [ $lastword_wait = 0 ] || command -p sleep $lastword_wait
  for lastword_each in "$lastword_home"/versions/*; do
    { lastword_chosen=$(lastword_python "$lastword_each" --choose "$lastword_prefix"); } 2>/dev/null </dev/null &&
      [ -n "$lastword_chosen" ] && lastword_python "$lastword_home/versions/$lastword_chosen" "$@"
  done
done
echo "lastword: no whole runtime that starts on this machine is in $lastword_home. Repair it with" \
  "\`lastword deploy --apply\` (--user for a personal one), or the bundle's \`install\`." >&2
exit 1
