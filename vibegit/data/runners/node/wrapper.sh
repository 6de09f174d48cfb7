#!/bin/sh
# Stands in for `node` on the PATH, to put the hook back where a script has set its own NODE_OPTIONS.
vibe_folder=${0%/*}
vibe_option=@OPTION@

vibe_path=":$PATH:"
while :; do
  case $vibe_path in
    *":$vibe_folder:"*) vibe_path="${vibe_path%%":$vibe_folder:"*}:${vibe_path#*":$vibe_folder:"}" ;;
    *) break ;;
  esac
done
vibe_path=${vibe_path#:}
PATH=${vibe_path%:}

case ${NODE_OPTIONS-} in
  *"$vibe_option"*) ;;
  *) export NODE_OPTIONS="$vibe_option${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
esac

# Under its permission model or a policy, node would refuse to load the hook.
case " $* $NODE_OPTIONS " in
  *" --permission "* | *" --experimental-permission "* | *" --experimental-policy"*)
    NODE_OPTIONS="${NODE_OPTIONS%%"$vibe_option"*}${NODE_OPTIONS#*"$vibe_option"}" ;;
esac

exec node "$@"
