#!/bin/sh
# Prepare OpenFOAM's pitzDaily with 48,900 cells in the current folder, for two ranks that get FIRST and SECOND parts of them.
#   openfoam-pitzdaily.sh FIRST SECOND STEPS
#   WM_PROJECT_DIR=/usr/share/openfoam mpirun -n 2 simpleFoam -parallel
# The paths are those of Debian's openfoam and openfoam-examples.
set -eu
export WM_PROJECT_DIR=/usr/share/openfoam
cp -r /usr/share/doc/openfoam-examples/examples/incompressible/simpleFoam/pitzDaily/. .
find . -name '*.gz' -exec gunzip {} +
perl -pi -e 's/^(\s+)\((\d+) (\d+) 1\)$/sprintf("%s(%d %d 1)", $1, 2 * $2, 2 * $3)/e' system/blockMeshDict
sed -i -e '/^functions/,$d' -e "s/^endTime .*/endTime $3;/" -e "s/^writeInterval .*/writeInterval $3;/" system/controlDict
cat > system/decomposeParDict <<DICT
FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }
numberOfSubdomains 2;
method manual;
manualCoeffs { dataFile "ranks"; }
DICT
blockMesh
first=$((48900 * $1 / ($1 + $2)))
{
    echo 'FoamFile { version 2.0; format ascii; class labelList; object ranks; } 48900 ('
    yes 0 | head -n $first
    yes 1 | head -n $((48900 - first))
    echo ')'
} > constant/ranks
decomposePar
