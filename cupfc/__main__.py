"""``python -m cupfc`` runs the README's example, which shows that an installation works."""

from statsmodels.datasets import statecrime

import cupfc

if __name__ == "__main__":
    crime = statecrime.load_pandas().data
    print(cupfc.fit("murder ~ . - violent", data=crime).summary())
