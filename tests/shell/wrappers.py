"""Script bodies whose every run of `$T`, or of `libexec/target`, is statically known.

Each is installed as `my app/bin/wrapper`, and started through two symlinks.
"""

POSIX_WRAPPERS = {
    "prepend": """set -e
PROG=$(basename $0)
LD_LIBRARY_PATH=/usr/lib/app${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH PROG
exec "$T"
""",
    "readlink": """here=$(dirname "$(readlink -f "$0")")
export LD_LIBRARY_PATH="$here/../lib:$LD_LIBRARY_PATH"
exec "$here/../libexec/target" "$(realpath -e "$0")" "$(readlink "$0")" "$(realpath absent)"
""",
    "symlink_loop": """source=$0
while [ -h "$source" ]; do
  directory="$( cd -P "$( dirname "$source" )" >/dev/null 2>&1 && pwd )"
  source="$(readlink "$source")"
  case $source in /*) ;; *) source="$directory/$source" ;; esac
done
exec "${source%/*}/../libexec/target" "$source"
""",
    "ls_expr_loop": r"""PRG="$0"
while [ -h "$PRG" ] ; do
  ls=`ls -ld "$PRG"`
  link=`expr "$ls" : '.*-> \(.*\)$'`
  if expr "$link" : '/.*' > /dev/null; then PRG="$link"; else PRG=`dirname "$PRG"`/"$link"; fi
done
APP_HOME=`cd "\`dirname "$PRG"\`/.." && pwd -P`; export APP_HOME
"$APP_HOME"/libexec/target "`ls -l "$0" | sed -e 's/.* -> //'`"
""",
    "misread_by_tree_sitter": r"""B=b C=c D=d
export A=$B/$C/x:$D E=`echo 1`/`echo 2`
F=$B/x:$C-y\ z
"$T" "$F" a\
b "a `echo b` `echo c`  $D" 'e'\ f >/dev/stdout last
""",
    "parameters": """a=/x/y/z.tar.gz e=
"$T" ${a#*/} ${a##*/} ${a%.*} ${a%%.*} ${#a} "${a%"/z"*}" ${a%.[a-z]?} "${a#'*'}"
"$T" ${u-1} ${e-2} ${e:-3} ${a:+4} ${e+5} ${e:+6} "${u:+7}" ${u:-"8 9"} ${u:-1 2} "${u:-'q'}"
: ${u:=set} "${v=${u}2}"; "$T" $u $v ${a:?absent} $((1 + 2)) ~/x "~" a~ $ a$
""",
    "splitting": """a=' x  y ' e=
"$T" $a "$a" p${a}q $e "$e" ""$e "\\$\\a" \\"
IFS=: b=:1::2:; "$T" $b; IFS=' :' b='1 : 2  3'; "$T" $b
unset IFS; set -- 1 '2 3'; "$T" "$@" $@ "$*" "a$@b" $# ${1+"$@"}; shift; "$T" "$1" "$2"
set --; "$T" "$@" "$*"
""",
    "globs": """cd "${T%/*}/.."
"$T" lib/* lib/*.so "lib/*" */ absent* l?b/lib[a]* lib/.h*
for f in "$PWD"/lib/*.so; do LIST=${LIST:+$LIST:}$f; done; export LIST
set -f; "$T" lib/*
""",
    "exports": """A=1; export B; B=2; export C=3 D=4; unset C INHERITED; readonly R=1
set -a; E=5; set +a; F=6; HOME=/changed P=~/a:~/b; export P
G=7 H=$G "$T"; "$T"
""",
    "prefixes": """PATH=${T%/*}:$PATH
target 1; command target 2; nohup target 3; nice -n 5 target 4; nice -5 env A=1 target 5
timeout -s KILL 600 target a; setsid -w target b
env -u INHERITED B=2 target 6; env -i C=3 "$T" 7; /usr/bin/env -C / -- target 8
"$(command -v target)" 9; "`which target`" 10; D=4 exec target 11
target unreachable
""",
    "conditions": """if [ -z "$U" -a ! -f /no -o x = y ]; then "$T" 1; else "$T" 2; fi
if test -d /absent; then "$T" 3; elif [ \\( 2 -gt 1 \\) ]; then "$T" 4; else "$T" 5; fi
[ -x "$T" ] && "$T" 6; [ -n "" ] && "$T" 7; false || "$T" 8
! { false; } && "$T" 9; ! true | false && "$T" 10; [ ! = x ] || "$T" 11; [ -n $U ] && "$T" 12
if command -v absent >/dev/null 2>&1; then "$T" 13; fi; type absent >/dev/null || "$T" 14
true; if [ $? -eq 0 ]; then "$T" 15; fi; cd /absent 2>/dev/null || "$T" 16
""",
    "case": """case "$(uname -s)" in Dar*) "$T" 1;; Lin*|BSD) "$T" "$(uname -m)";; *) "$T" 3;; esac
case ":$PATH:" in
  # a comment
  (*:/opt:*) ;;
  *) PATH=/opt:$PATH
esac
x=$(case a in a) echo done;; esac); case '*' in "*"x) ;; [!a-z]) "$T" $x if fi;; esac
case x in esac
""",
    "loops": """for a in 1 2 3; do for b in x y; do
  [ $a = 2 ] && continue 2; [ $a$b = 3y ] && break 2; "$T" $a$b
done; done
i=0; until [ $i -ge 2 ]; do i=$((i + 1)); "$T" $i; done
set -- p q; for x do "$T" $x; done; while [ $# -gt 0 ]; do "$T" "$1$#"; shift; done
""",
    "functions": """prepend()
{
  local name=$1 old
  eval "old=\\$$name"
  [ -d "$2" ] || return 1
  eval "export $name=\\"\\$2\\${old:+:\\$old}\\""
}
name=outer; prepend LIBS /usr; prepend LIBS /absent || prepend LIBS /etc
get() { echo "$1"; echo ignored >&2; { echo hidden; } >/dev/null; }; start() ( "$T" "$@" )
V=1 start "$name" "$(get a)"; (export SUBSHELL=1; exit 3) || start b
""",
    "source": """set --; . "${T%/*}/../env.sh"; cd "${T%/*}"; . ../env.sh
./target "$(describe)"
""",
    "text": r"""cat >/dev/null <<-'END'; "$T" 1
	"$T" isn't run
	END
"$T" $(printf '%s-%s\n' a b c) $(echo a/b/c | sed 's,/[^/]*$,,;s/\(a\)/<\1&>/g') # $T
"$T" $(echo A.B | cut -d. -f2 | tr A-Z a-z) $(basename /a/b.c/ .c) $(dirname a) $(dirname /a)
""",
    "other_language": """exec "$T" 1
proc main {} { puts "it's Tcl" ( }
""",
}

BASH_WRAPPERS = {
    "bash_source": """SOURCE=${BASH_SOURCE[0]}
while [[ -L $SOURCE ]]; do
  DIR=$(cd -P -- "$(dirname -- "$SOURCE")" &>/dev/null && pwd)
  SOURCE=$(readlink "$SOURCE"); [[ $SOURCE != /* ]] && SOURCE=$DIR/$SOURCE
done
source "${SOURCE%/*}/../env.sh" argument
[ -n "$BASH_VERSION" ] && exec -a name "$T" "$SOURCED_FROM" "$BASH_SOURCE" $OSTYPE
""",
    "arrays": """command=("$T" 'a b' # comment
  c); command+=(d); empty=()
function show { local -a rest=("$@"); "${command[@]}" "${rest[1]}" ${#rest[@]} "${empty[@]}"; }
show 1 2
""",
    "bash_parameters": """a=one/two/one n=a; a+=.x
"$T" ${a/one/1} ${a//one/1} ${a//\\//:} ${a/#o/_} ${a/%x/_} ${a/t*o} ${a//[eo]} ${a:4:3} ${a: -2}
"$T" ${!n} ${a^^} $'a\\tb' x{1,2}y {3..1} {}
""",
    "parenthesized_subscript": """i=1; files[(${i}-1)]=a; "$T"
""",
    "regular_expression": """host=x86_64-conda-linux-gnu
[[ $host =~ .*linux.* ]] && "$T" 1
[[ $U =~ ^[0-9]+$ ]] || "$T" 2; [[ $host =~ ^linux ]] || "$T" 3
""",
    "pipefail": """false | true && "$T" 1; set -euo pipefail; false | true || "$T" 2
true | true && "$T" 3; set +o pipefail; false | true && "$T" 4
""",
    "bash_builtins": """declare -x A=1; export B=2; export -n B; printf -v C %s 3; typeset -x C
pushd /usr >/dev/null; time "$T" 1; popd >/dev/null; time { "$T" 2; }
[[ -v A && ( $A == 2 || ! -e /absent ) && a* == "a*" ]] && "$T" 3; (( A > 0 )) && "$T" 4
case a in a) "$T" 5;& b) "$T" 6;;& *) "$T" 7;;& esac
shopt -s nullglob; "$T" /absent/* "$(type -P ls)"
""",
}
